"""What a traced function reads from outside it, and what it changes there."""
