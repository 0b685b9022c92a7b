"""Work on recordings as files: describe them, denoise them, and choose a setting for them."""
