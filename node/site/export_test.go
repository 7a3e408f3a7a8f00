package site

import (
	"time"

	"github.com/tarnstore/tarn/archive/store"
)

// WrapStores is for a Keeper that has not opened any.
func (k *Keeper) WrapStores(wrap func(store.Store) store.Store) {
	k.newStore = func(location, endpoint string) (store.Store, error) {
		s, err := store.Open(location, endpoint)
		if err != nil {
			return nil, err
		}
		return wrap(s), nil
	}
}

func (k *Keeper) SetLease(d time.Duration) { k.leaseFor = d }

var LoadNewest = loadNewest
