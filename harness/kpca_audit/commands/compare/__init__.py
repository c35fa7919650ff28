"""`compare`: one table embedded by PCA, classical MDS, Kernel PCA, t-SNE and UMAP (docs/compare.md)."""
