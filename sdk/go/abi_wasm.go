package konsort

import (
	"runtime/debug"
	"unsafe"
)

// The component model's canonical ABI. Everything in the WIT is laid out in words of four bytes: a string or a list is
// its address and its length, and a variant is its tag and then room for its largest case.

type words []uint32

// The host has addresses that the collector does not know of, and an instance ends with its call anyway.
func init() { debug.SetGCPercent(-1) }

//go:linkname sbrk runtime.sbrk
func sbrk(size uintptr) unsafe.Pointer

// What is left of the memory that was last taken for the host.
var arena struct{ next, end uintptr }

// allocate gives zeroed memory. The host calls it before Go's allocator has started, and at times when that may not
// read the clock, so it takes whole pages instead.
func allocate(size uintptr) uintptr {
	const page = 64 << 10
	size = (size + 7) &^ 7
	if arena.next == 0 || arena.end-arena.next < size {
		taken := (size + page) &^ (page - 1)
		arena.next = uintptr(sbrk(taken))
		if arena.next == 0 {
			panic("out of memory")
		}
		arena.end = arena.next + taken
	}
	arena.next += size
	return arena.next - size
}

//go:wasmexport cabi_realloc
func reallocate(old, oldSize, _, size uint32) uint32 {
	address := uint32(allocate(uintptr(size)))
	copy(view[byte](address, size), view[byte](old, oldSize))
	return address
}

func view[T any](address, count uint32) []T {
	return unsafe.Slice((*T)(unsafe.Add(nil, address)), count)
}

// room reserves words for the host to fill in.
func room(count int) (uint32, words) {
	address := uint32(allocate(uintptr(4 * count)))
	return address, view[uint32](address, uint32(count))
}

// store puts words where the host can read them, and gives their address.
func store(fields words) uint32 {
	address, stored := room(len(fields))
	copy(stored, fields)
	return address
}

func flag(set bool) uint32 {
	if set {
		return 1
	}
	return 0
}

// texts copies each string, since one on a goroutine's stack may move.
func texts(values ...string) (fields words) {
	for _, value := range values {
		address, length := uint32(allocate(uintptr(len(value)))), uint32(len(value))
		copy(view[byte](address, length), value)
		fields = append(fields, address, length)
	}
	return fields
}

// optional is an option<string> that is absent when it is empty.
func optional(value string) words {
	return append(words{flag(value != "")}, texts(value)...)
}

func lowerList[T any](items []T, lower func(T) words) words {
	var all words
	for _, item := range items {
		all = append(all, lower(item)...)
	}
	return words{store(all), uint32(len(items))}
}

// liftList reads a list whose items are each size words long.
func liftList[T any](list words, size uint32, lift func(words) T) []T {
	items := make([]T, list[1])
	for at := range list[1] {
		items[at] = lift(view[uint32](list[0]+4*size*at, size))
	}
	return items
}

func (w words) bytes() []byte { return view[byte](w[0], w[1]) }
func (w words) text() string  { return string(w.bytes()) }

// optional gives nil for an option<string> that is absent.
func (w words) optional() []byte {
	if w[0] == 0 {
		return nil
	}
	return w[1:].bytes()
}
