package pb

import "github.com/tarnstore/tarn/log/batch"

// TransactionOf is t as it is sent.
func TransactionOf(t batch.Txn) *Transaction {
	return &Transaction{Owner: t.Owner[:], Epoch: t.Epoch, Number: t.Number}
}

// Txn checks a transaction that was received. Its error is for the sender.
func (x *Transaction) Txn() (batch.Txn, error) {
	if len(x.GetOwner()) != len(batch.Txn{}.Owner) || x.Epoch >= 1<<63 || x.Number >= 1<<63 {
		return batch.Txn{}, Refuse(Code_CODE_INVALID, "a transaction needs an owner of 16 bytes, and an epoch and number below 2^63")
	}
	return batch.Txn{Owner: [16]byte(x.Owner), Epoch: x.Epoch, Number: x.Number}, nil
}
