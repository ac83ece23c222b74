package main

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
)

var (
	unlock = redis.NewScript(`if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end return 0`)
	deduct = redis.NewScript(`
		if tonumber(redis.call('GET', KEYS[1])) <= 0 or redis.call('SADD', KEYS[2], ARGV[1]) == 0 then return 0 end
		redis.call('DECR', KEYS[1])
		if KEYS[3] then redis.call('RPUSH', KEYS[3], ARGV[1]) end
		return 1`)
)

// redisLock holds across processes, as long as no holder outlives the lock's expiry.
func (s *shop) redisLock(ctx context.Context, buyer string) (bool, error) {
	for holder := rand.Text(); ; time.Sleep(5 * time.Millisecond) {
		locked, err := s.redis.SetNX(ctx, s.key("lock"), holder, time.Second).Result()
		if err != nil {
			return false, err
		}
		if locked {
			sold, err := s.noLock(ctx, buyer)
			return sold, errors.Join(err, unlock.Run(ctx, s.redis, []string{s.key("lock")}, holder).Err())
		}
	}
}

// redisDecr takes a unit and puts it back if there was none, or if the buyer
// has one. A crash before the order or the undo loses the unit.
func (s *shop) redisDecr(ctx context.Context, buyer string) (sold bool, err error) {
	left, err := s.redis.Decr(ctx, s.key("units")).Result()
	if err != nil {
		return false, err
	}
	if left >= 0 && s.redis.SAdd(ctx, s.key("buyers"), buyer).Val() == 1 {
		if sold, err = s.addOrder(ctx, s.db, buyer); sold {
			return true, nil
		}
	}
	return false, errors.Join(err, s.redis.Incr(ctx, s.key("units")).Err())
}

// redisWatch is the version column in Redis, with the gap of redisDecr before the order.
func (s *shop) redisWatch(ctx context.Context, buyer string) (bool, error) {
	for {
		took := false
		err := s.redis.Watch(ctx, func(tx *redis.Tx) error {
			if left, err := tx.Get(ctx, s.key("units")).Int(); left <= 0 || err != nil || tx.SIsMember(ctx, s.key("buyers"), buyer).Val() {
				return err
			}
			_, err := tx.TxPipelined(ctx, func(p redis.Pipeliner) error {
				p.Decr(ctx, s.key("units"))
				p.SAdd(ctx, s.key("buyers"), buyer)
				return nil
			})
			took = err == nil
			return err
		}, s.key("units"))
		if took {
			return s.addOrder(ctx, s.db, buyer)
		}
		if !errors.Is(err, redis.TxFailedErr) {
			return false, err
		}
	}
}

// redisLua checks and deducts in one step. The order is still a second one.
func (s *shop) redisLua(ctx context.Context, buyer string) (bool, error) {
	if took, err := deduct.Run(ctx, s.redis, []string{s.key("units"), s.key("buyers")}, buyer).Bool(); !took || err != nil {
		return false, err
	}
	return s.addOrder(ctx, s.db, buyer)
}

// messageQueue says yes once the order is in a Redis list, which consume empties into SQL.
func (s *shop) messageQueue(ctx context.Context, buyer string) (bool, error) {
	return deduct.Run(ctx, s.redis, []string{s.key("units"), s.key("buyers"), s.key("orders")}, buyer).Bool()
}

// consume loses the messages that it has taken when it dies.
func (s *shop) consume(ctx context.Context) error {
	for {
		last := s.closing.Load()
		buyers, err := s.redis.LPopCount(ctx, s.key("orders"), 16).Result()
		switch {
		case errors.Is(err, redis.Nil) && last:
			return nil
		case errors.Is(err, redis.Nil):
			time.Sleep(time.Millisecond)
		case err != nil:
			return err
		}
		for _, buyer := range buyers {
			if _, err := s.addOrder(ctx, s.db, buyer); err != nil {
				return err
			}
		}
	}
}
