"""timm's schedulers are told the number of the epoch or the step."""

import pytest
import torch
from timm.scheduler import CosineLRScheduler

from covey.optimizers.schedules import schedule_of


@pytest.mark.parametrize("in_epochs", [True, False])
def test_the_table_has_the_rates_of_timms_own_loop(in_epochs):
    optimizer = torch.optim.SGD([torch.nn.Parameter(torch.ones(1))], 0.1)
    settings = {"warmup_t": 2, "warmup_lr_init": 0.01, "t_in_epochs": in_epochs}
    scheduler = CosineLRScheduler(optimizer, 6, **settings)
    schedule = schedule_of(optimizer, scheduler, None)
    table = schedule.table(6, {}, 0)["rates"][:, 0]
    assert schedule.is_by_step != in_epochs
    for count, rate in enumerate(table, 1):
        assert optimizer.param_groups[0]["lr"] == rate
        scheduler.step_update(count)
        scheduler.step(count)
    assert len(set(table)) == 6
