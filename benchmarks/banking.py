"""Sets of eight confusable BANKING77 intents. Tune on `TUNING`, and report the others."""

import csv
import random

from benchmarks.simulated import SHARED

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
AGENT = f"local:{MODEL}"
SKILL = "Classify the bank customer's message.\n"
TUNING = ("transfer", "card")
INTENTS = {
    "payment": """card_payment_fee_charged card_payment_not_recognised
        card_payment_wrong_exchange_rate declined_card_payment direct_debit_payment_not_recognised
        pending_card_payment reverted_card_payment? transaction_charged_twice""",
    "cash": """atm_support card_swallowed cash_withdrawal_charge cash_withdrawal_not_recognised
        declined_cash_withdrawal pending_cash_withdrawal wrong_amount_of_cash_received
        wrong_exchange_rate_for_cash_withdrawal""",
    "top-up": """automatic_top_up pending_top_up top_up_by_card_charge top_up_by_cash_or_cheque
        top_up_failed top_up_limits top_up_reverted verify_top_up""",
    "transfer": """beneficiary_not_allowed cancel_transfer declined_transfer failed_transfer
        pending_transfer transfer_fee_charged transfer_into_account transfer_timing""",
    "card": """activate_my_card card_about_to_expire card_arrival card_linking card_not_working
        compromised_card getting_spare_card lost_or_stolen_card""",
}


def sample(intents, seed, each, part="train"):
    """Rows of the training or the test file, with its own columns: `text` and `category`."""
    with (SHARED / f"data/banking77/{part}.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    rng = random.Random(seed)
    return [
        row
        for name in INTENTS[intents].split()
        for row in rng.sample([row for row in rows if row["category"] == name], each)
    ]


def write_tasks(path, seed, each=50):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, ["text", "category"])
        writer.writeheader()
        writer.writerows(sample("payment", seed, each))
    return path
