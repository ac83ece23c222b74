package main

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func TestBillIsPaidOnce(t *testing.T) {
	listener, path := httptest.NewUnstartedServer(nil).Listener, filepath.Join(t.TempDir(), "checkout.db")
	ended := make(chan error)
	go func() { ended <- run(t.Context(), listener, path) }()
	defer func() { _ = listener.Close(); t.Log(<-ended) }()

	var tabs sync.WaitGroup
	for range 10 {
		tabs.Go(func() {
			got := pay(t, listener, "bill-1")
			for strings.Contains(got, "in_progress") {
				got = pay(t, listener, "bill-1")
			}
			if got != `{"paid":"bill-1","balance":5750}`+"\n" {
				t.Errorf("bill-1: got %s", got)
			}
		})
	}
	tabs.Wait()
	if got := pay(t, listener, "bill-2"); !strings.Contains(got, "insufficient_funds") {
		t.Errorf("bill-2: got %s", got)
	}
}

func pay(t *testing.T, at net.Listener, bill string) string {
	post := func(path, token string) []byte {
		r, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+at.Addr().String()+path, nil)
		r.Header = http.Header{"X-User": {"wallet-1"}, "Order-Token": {token}}
		response, err := http.DefaultClient.Do(r)
		if err != nil {
			return []byte(err.Error())
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return body
	}
	var issued struct{ Token string }
	if err := json.Unmarshal(post("/bills/"+bill+"/token", ""), &issued); err != nil {
		t.Error(err)
	}
	return string(post("/pay", issued.Token))
}
