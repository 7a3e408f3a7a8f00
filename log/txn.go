package log

import (
	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/disk"
)

const txnVersion = 1

// TxnPayload is the payload of an entry of KindStaged, or of KindSettled.
func TxnPayload(t batch.Txn, data []byte) []byte {
	payload := make([]byte, 0, 1+batch.TxnSize+len(data))
	payload = t.Append(append(payload, txnVersion))
	return append(payload, data...)
}

// ParseTxnPayload reverses TxnPayload. The batch aliases payload.
func ParseTxnPayload(payload []byte) (t batch.Txn, data []byte, err error) {
	if len(payload) > 0 && payload[0] > txnVersion {
		return t, nil, disk.Newer("a transaction's entry", uint32(payload[0]), txnVersion)
	} else if len(payload) <= batch.TxnSize {
		return t, nil, disk.Corruptf("a transaction's entry is cut short")
	}
	return batch.DecodeTxn(payload[1:]), payload[1+batch.TxnSize:], nil
}
