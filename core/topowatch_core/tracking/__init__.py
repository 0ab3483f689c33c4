"""Works out an area's topology from its window, and follows it as it changes."""
