"""The five published methods that calotype ships."""
