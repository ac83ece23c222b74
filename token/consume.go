package token

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/debitonce/debitonce/problem"
)

// The winner leaves its id behind, so that when go-redis resends the script after a lost reply,
// the winner is not told that someone else took the token.
var consumeScript = redis.NewScript(`if redis.call('GETDEL',KEYS[1]) then
redis.call('SET',KEYS[2],ARGV[1],'PX',ARGV[2]) end
return redis.call('GET',KEYS[2])`)

// Consume is the strict form, for use without a lock table: of all the calls with one token, one
// succeeds, by GETDEL. The rest get duplicate. A token that has expired, or that Redis does not
// hold, gets token_invalid.
//
// Here Redis decides, so Consume needs it, and is only as good as Redis's memory: a failover can
// bring a spent token back. It also knows tokens, not orders. For money, use Pay.
func (s *Service) Consume(ctx context.Context, operation, token, payer string) (Order, error) {
	if s.pipe == nil {
		return Order{}, problem.New(problem.Unavailable, "Consume needs Config.Redis; without Redis, use Pay")
	}
	order, err := s.Verify(ctx, operation, token, payer)
	if err != nil {
		return Order{}, err
	}
	life := time.Until(order.ExpiresAt)
	if life <= 0 {
		return Order{}, problem.New(problem.TokenInvalid, "this token has expired")
	}
	_, tokenKey, err := s.redisKeys(ctx, token, &order)
	if err != nil {
		return Order{}, problem.Wrap(problem.Unavailable, err, "the database could not be read")
	}
	self := rand.Text()
	winner, err := consumeScript.Run(ctx, s.client, []string{tokenKey, tokenKey + ":spent"}, self, (life + time.Minute).Milliseconds()).Text()
	switch {
	case errors.Is(err, redis.Nil):
		return Order{}, problem.New(problem.TokenInvalid, "this token is not on record; ask for a new one")
	case err != nil:
		return Order{}, problem.Wrap(problem.OutcomeUnknown, err, "Redis did not say whether the token was consumed; ask for a new one")
	case winner != self:
		return Order{}, problem.New(problem.Duplicate, "this token has been used")
	}
	return order, nil
}
