"""The peer: CLR in a plain PyTorch loop, in float32, with the data already on the device."""

import time

import timm
import torch
import torch.nn.functional as F

from clr_utils import Task, reprogram


def images_per_second(task: Task, size: int, batch_size: int, device: torch.device) -> float:
    """One epoch of ResNet-18. Resizing and normalising are done beforehand, off the clock."""
    cnn = timm.create_model("resnet18.tv_in1k", pretrained=True, num_classes=len(task.classes))
    net = reprogram(cnn).to(device).train()
    optimizer = torch.optim.Adam([p for p in net.parameters() if p.requires_grad], 3e-3)
    images = torch.from_numpy(task.train.images).permute(0, 3, 1, 2).contiguous().to(device)
    images = F.interpolate(images / 127.5 - 1, size, mode="bilinear")
    labels = torch.from_numpy(task.train.labels).to(device)
    started = time.perf_counter()
    for rows in torch.randperm(len(labels)).split(batch_size):
        loss = F.cross_entropy(net(images[rows]), labels[rows], label_smoothing=0.1)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    loss.item()  # waits for the device
    return len(labels) / (time.perf_counter() - started)
