"""The networks, the squashed Gaussian, the losses and the acting policy."""
