"""The thesis's meta-GA (section 5.2): tune the SGA on a regression model of its own runs."""

from evosift.study.tuning.functions import FUNCTIONS, FunctionName
from evosift.study.tuning.model import LEVELS, Kernel
from evosift.study.tuning.runs import Setting, Trial
from evosift.study.tuning.tuner import Contender, Tuning, tune

__all__ = ["FUNCTIONS", "LEVELS", "Contender", "FunctionName", "Kernel", "Setting", "Trial", "Tuning", "tune"]
