"""Data that a script's code makes as it is needed: Datasets, loaders, iterables and lazy arrays."""
