"""What happens to a simulated grid, and when."""
