"""What the panel uses besides the case: calculators, prices and outside sources."""
