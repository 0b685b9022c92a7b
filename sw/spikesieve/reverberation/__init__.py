"""Detection of adversarial inputs by reverberation (Cohendet et al., 2021)."""
