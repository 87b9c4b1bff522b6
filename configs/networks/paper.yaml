hidden: [256, 256]  # Widths of every network's hidden layers
