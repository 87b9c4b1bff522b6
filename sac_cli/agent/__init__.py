"""What the agent is, as data: its spec, its weights, and the steps of its acting policy."""
