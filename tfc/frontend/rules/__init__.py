"""Users' own derivative rules, and their own ops."""
