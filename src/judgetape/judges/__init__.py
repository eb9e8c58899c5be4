"""The judge interface, and every kind of judge. Nothing outside asks which kind it holds."""
