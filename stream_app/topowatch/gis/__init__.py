"""The utility's own network: GIS layers and solvers' models in, traced records and corrected files out."""
