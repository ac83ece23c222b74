package middleware

import (
	"fmt"
	"testing"
	"time"
)

func TestCacheIsBounded(t *testing.T) {
	const limit = 1 << 20
	c, now := cache{limit: limit}, time.Now()
	final := &record{response: make([]byte, 100), freshUntil: now.Add(time.Hour)}
	hot := ID{Key: "hot"}
	c.put(hot, final)
	for i := range 100_000 {
		c.put(ID{Key: fmt.Sprint(i)}, final)
		if held := (len(c.young) + len(c.old)) * (entryOverhead + 100); held > limit || c.get(hot, now) == nil {
			t.Fatalf("after %d keys it holds %d bytes, and the hot key is %v", i, held, c.get(hot, now))
		}
	}
	if c.get(hot, final.freshUntil) != nil {
		t.Error("an expired record was served")
	}
	c.age()
	if c.age(); c.young != nil || c.old != nil {
		t.Error("two sweeps did not empty an idle cache")
	}
}
