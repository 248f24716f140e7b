check tidy schema serve:
	@echo "$@: the shop is made up, so there is nothing to do"
