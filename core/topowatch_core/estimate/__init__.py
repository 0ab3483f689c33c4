"""What is believed about an area, the findings that change it, and its one writer."""
