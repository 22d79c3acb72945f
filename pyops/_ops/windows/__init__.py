"""What the operators have in common that take a window from each sample, or put it back."""
