hidden: [512, 512, 512]  # Widths of every network's hidden layers
