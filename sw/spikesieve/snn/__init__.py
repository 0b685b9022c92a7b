"""Spiking networks: neurons, layers, training, model files, and other frameworks' models."""
