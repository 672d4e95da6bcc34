"""What the studies measure, and how."""
