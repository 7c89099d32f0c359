"""What a recipe's author subclasses or is handed."""
