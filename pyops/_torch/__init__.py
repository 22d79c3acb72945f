"""pyops as operators of torch, for autograd, `torch.func` and `torch.compile`."""
