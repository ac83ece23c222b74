package main

import "context"

// way is one way to sell a unit. buy reports whether the buyer was told yes.
type way struct {
	name string
	buy  func(s *shop, ctx context.Context, buyer string) (bool, error)
	// background runs beside the buyers, until they are gone and its work is done.
	background func(s *shop, ctx context.Context) error
	// stock says where the way counts its stock.
	stock home
}

type home int

const (
	inPostgres home = iota
	inRedis
	inLedger
)

var ways = []way{
	{name: "no-lock", buy: (*shop).noLock},
	{name: "cached-read", buy: (*shop).cachedRead, background: (*shop).saveLater},
	{name: "lock-inside-tx", buy: (*shop).lockInsideTx},
	{name: "lock-around-tx", buy: (*shop).lockAroundTx},
	{name: "process-queue", buy: (*shop).processQueue, background: (*shop).serveInTurn},
	{name: "for-update", buy: (*shop).forUpdate},
	{name: "version-column", buy: (*shop).versionColumn},
	{name: "redis-lock", buy: (*shop).redisLock},
	{name: "redis-decr", buy: (*shop).redisDecr, stock: inRedis},
	{name: "redis-watch", buy: (*shop).redisWatch, stock: inRedis},
	{name: "redis-lua", buy: (*shop).redisLua, stock: inRedis},
	{name: "message-queue", buy: (*shop).messageQueue, background: (*shop).consume, stock: inRedis},
	{name: "guarded-update", buy: (*shop).guardedUpdate},
	{name: "sale", buy: (*shop).debitonce, stock: inLedger},
}
