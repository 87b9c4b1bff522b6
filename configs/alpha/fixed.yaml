learned: false  # Keep the temperature where it is
value: 0.2  # The temperature; 0 is ordinary reinforcement learning
target_entropy: null  # Not used with a fixed temperature
