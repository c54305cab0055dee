"""PyTorch modules with their losses: captured, written as a trace, checked, and handed back."""
