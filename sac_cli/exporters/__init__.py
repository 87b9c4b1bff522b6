"""The acting policy, translated for other runtimes."""
