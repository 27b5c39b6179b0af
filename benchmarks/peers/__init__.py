"""This project beside OpenNMT-tf, torch.nn.Transformer and CTranslate2, on the CPU."""
