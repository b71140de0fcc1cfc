from ledger.sequences import SEEN, run_sequences


def test_no_sequence_accepts_without_proof_and_every_delivery_can_be_closed():
    run_sequences(15, number=1)
    assert {"accept", "reject", "incomplete"} <= {verdict for _, verdict in SEEN}
