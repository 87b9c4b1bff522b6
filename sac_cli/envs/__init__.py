"""Making environments, and translating between their spaces and the agent's."""
