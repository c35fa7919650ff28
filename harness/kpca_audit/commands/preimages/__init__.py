"""`preimages`: three pre-image methods for Kernel PCA, compared on denoising (docs/compare.md)."""
