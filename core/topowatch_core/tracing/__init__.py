"""From a network of nodes and cables to the sections, switches and supplies that the records speak of."""
