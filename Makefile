PYTHON ?= python3
TASKS := run test lint install pins wheels project

.PHONY: $(TASKS)
$(TASKS):
	@$(PYTHON) make.py $@
