"""One SAC update, on two backends behind one contract."""
