"""A whole PyTorch script ends where its loop does on every task of an srun."""

import pytest

from harness.scripts import Python

SCRIPT = """
    import torch
    from torch.utils.data import DataLoader, TensorDataset

    def parts():
        torch.manual_seed(0)
        data = TensorDataset(torch.randn(22, 2, 6, 5), torch.rand(22, 1, 6, 5))
        layers = torch.nn.Conv2d(2, 3, 1, bias=False), torch.nn.BatchNorm2d(3)
        model = torch.nn.Sequential(*layers, torch.nn.Conv2d(3, 1, 1))
        optimizer = torch.optim.Adam(model.parameters(), 0.01)
        scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1)
        return model, DataLoader(data, 8, shuffle=True), optimizer, scheduler

    def loss(logits, masks):
        return 1 - (logits.sigmoid() * masks).sum() / (logits.sigmoid() + masks).sum()

    def loop(model, loader, optimizer, scheduler, epochs):
        for _ in range(epochs):
            for x, y in loader:
                optimizer.zero_grad()
                loss(model(x), y).backward()
                optimizer.step()
            scheduler.step()
        return model.state_dict()

    expected = loop(*parts(), 3)
    model, loader, optimizer, scheduler = parts()
    covey.fit(model, loader, loss=loss, optimizer=optimizer, scheduler=scheduler, epochs=2)
    torch.testing.assert_close(loop(model, loader, optimizer, scheduler, 1), expected)
    sys.stdout.write("it is the loop's\\n")
"""


@pytest.mark.parametrize(("launcher", "scripts"), [("salloc", 1), ("srun", 3)])
def test_each_task_can_go_on_with_the_plain_loop(cluster, tmp_path, launcher, scripts):
    python = Python(tmp_path, [*cluster.prefix, launcher, "--nodes=3"], cluster.env)
    result = python(SCRIPT, deadline=300)
    assert result.stdout.count("3 ranks on 3 nodes") == 1
    assert result.stdout.count("it is the loop's") == scripts
