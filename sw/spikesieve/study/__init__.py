"""Robustness studies: threat models, the ensemble, the filter search, results and reports."""
