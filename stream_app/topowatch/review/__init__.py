"""Where an engineer looks at an alert's evidence, decides, and takes the corrections to the GIS."""
