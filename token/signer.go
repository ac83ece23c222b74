package token

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"hash"
	"sync"
	"time"
)

// A token is base64url of: version, nonce, expiry, amount, four length-prefixed texts, signature.
const (
	version        = 1
	expiryOffset   = 1 + 8
	amountOffset   = expiryOffset + 8
	textsOffset    = amountOffset + 8
	signatureBytes = sha256.Size
	maxTokenBytes  = 2048
)

var encoding = base64.RawURLEncoding.Strict()

type signer struct {
	macs sync.Pool
}

func newSigner(secret []byte) *signer {
	return &signer{macs: sync.Pool{New: func() any { return hmac.New(sha256.New, secret) }}}
}

// signature covers the payer without putting it in the token, since a payer may be a credential.
func (s *signer) signature(payload []byte, payer string) []byte {
	mac, _ := s.macs.Get().(hash.Hash)
	defer s.macs.Put(mac)
	mac.Reset()
	signed := appendText(make([]byte, 0, binary.MaxVarintLen64+len(payer)+len(payload)+signatureBytes), payer)
	mac.Write(append(signed, payload...))
	return mac.Sum(signed[:0])
}

func (s *signer) sign(order *Order) string {
	raw := make([]byte, expiryOffset, 192)
	raw[0] = version
	_, _ = rand.Read(raw[1:]) // documented never to fail
	raw = binary.BigEndian.AppendUint64(raw, uint64(order.ExpiresAt.UnixMicro()))
	raw = binary.BigEndian.AppendUint64(raw, uint64(order.Amount))
	for _, text := range order.texts() {
		raw = appendText(raw, *text)
	}
	return encoding.EncodeToString(append(raw, s.signature(raw, order.Payer)...))
}

// open returns the order of a token that was signed for payer. It does not judge expiry.
func (s *signer) open(token, payer string) (Order, bool) {
	// The decoder skips line breaks; the length check leaves each token one spelling.
	if len(token) > maxTokenBytes {
		return Order{}, false
	}
	raw, err := encoding.DecodeString(token)
	if err != nil || encoding.EncodedLen(len(raw)) != len(token) || len(raw) < textsOffset+signatureBytes || raw[0] != version {
		return Order{}, false
	}
	payload, signature := raw[:len(raw)-signatureBytes], raw[len(raw)-signatureBytes:]
	if !hmac.Equal(signature, s.signature(payload, payer)) {
		return Order{}, false
	}
	order := Order{
		Payer:     payer,
		ExpiresAt: time.UnixMicro(int64(binary.BigEndian.Uint64(payload[expiryOffset:]))).UTC(),
		Amount:    int64(binary.BigEndian.Uint64(payload[amountOffset:])),
	}
	rest := payload[textsOffset:]
	for _, text := range order.texts() {
		length, width := binary.Uvarint(rest)
		if width <= 0 || length > uint64(len(rest)-width) {
			return Order{}, false
		}
		*text, rest = string(rest[width:][:length]), rest[width:][length:]
	}
	return order, true
}

func (o *Order) texts() [4]*string {
	return [...]*string{&o.Operation, &o.Number, &o.To, &o.Data}
}

func appendText(dst []byte, text string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}
