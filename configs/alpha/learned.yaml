learned: true  # Adjust the temperature until the policy's entropy meets its target
value: 1.0  # The temperature at the start
target_entropy: null  # In nats; null is minus the number of action dimensions
