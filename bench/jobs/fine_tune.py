"""from_pretrained maps the weights' file privately, and the optimizer then writes to that."""

import hashlib

import torch
from transformers import GPT2LMHeadModel

model = GPT2LMHeadModel.from_pretrained("distilbert/distilgpt2")
optimizer, tokens = torch.optim.SGD(model.parameters(), lr=1e-3), torch.arange(8)[None]
for _ in range(2):
    loss = model(tokens, labels=tokens).loss
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
digest = hashlib.sha256(loss.item().hex().encode())
for weight in model.parameters():
    digest.update(weight.detach().numpy())
print("digest", digest.hexdigest()[:16])
