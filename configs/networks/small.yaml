hidden: [64, 64]  # Widths of every network's hidden layers
