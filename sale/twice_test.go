package sale_test

import (
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/debitonce/debitonce/internal/testenv"
	"github.com/debitonce/debitonce/sale"
)

// XAUTOCLAIM can hand an entry to a second worker while the first is still at it.
func TestAQueuedOrderHandedToTwoWorkersWinsOnce(t *testing.T) {
	t.Parallel()
	w, _ := privateWorld(t)
	unlock := w.lock(w.create(sale.Terms{Quantity: 5, PerBuyer: 5}).StockAccount)
	w.want("queued")(w.a.Enqueue(w.ctx, nth(0)))
	queue := w.keys("*}:queue")[0]
	var entry []any
	for _, field := range []string{"sale", "at", "orders"} {
		entry = append(entry, field, w.env.Redis.XRange(w.ctx, queue, "-", "+").Val()[0].Values[field])
	}
	for range 3 {
		w.must(w.env.Redis.XAdd(w.ctx, &redis.XAddArgs{Stream: queue, Values: entry}).Err())
	}
	unlock()
	testenv.Eventually(t, "the queue to empty", func() bool { return w.env.Redis.XLen(w.ctx, queue).Val() == 0 })
	w.want("confirmed")(w.b.Order(w.ctx, drop, nth(0).ID))
	w.wantStock(4, 0, 1)
}
