package expr

import (
	"context"
	"reflect"
	"strings"
	"time"

	"github.com/itchyny/gojq"

	"github.com/laufwerk/laufwerk/shared/expr/direct"
)

// compileDirect returns the program that spares most inputs the interpreter, or nil. An expression that calls link
// has none, because it must not call twice, and one with XML has none, because that goes by the whole of its text.
func compileDirect(text string) *direct.Program {
	q, _ := gojq.Parse(text) // anew, because the interpreter's tree has been given guards
	whole := false
	visit(reflect.ValueOf(q), 0, func(node any) {
		if f, ok := node.(*gojq.Func); ok && (f.Name == "link" || strings.HasSuffix(f.Name, "_xml")) {
			whole = true
		}
	})
	if whole {
		return nil
	}
	return direct.Compile(q, direct.Library{
		Functions: conversions,
		Part:      func(text string) direct.Part { return &Expr{text: text, isPart: true} },
	})
}

// directEnv is an Env as a program sees it.
type directEnv Env

var noEnv = new(directEnv)

func surroundings(env *Env) *directEnv {
	if env == nil {
		return noEnv
	}
	return (*directEnv)(env)
}

// Variable implements direct.Env.
func (env *directEnv) Variable(name string) Value {
	v, _ := (*Env)(env).value(name)
	return v
}

// Interpret implements direct.Env. A part is stopped after a millisecond, so it needs no context to end.
func (env *directEnv) Interpret(part direct.Part, input Value) (outputs []Value, cost int, ok bool) {
	const nanosecondsAByte, mostOutputs = 4, 4 << 20
	e, _ := part.(*Expr)
	if e.Check() != nil {
		return nil, 0, false
	}
	began := time.Since(processStart)
	err := e.evaluate(context.Background(), input, (*Env)(env), mostOutputs, func(v Value) error {
		outputs, cost = append(outputs, v), cost+sizeOf(v).memory()
		return nil
	})
	return outputs, cost + int(time.Since(processStart)-began)/nanosecondsAByte, err == nil
}

// fits reports whether the interpreter would let an output pass.
func fits(v Value, limit int) bool { return sizeOf(v).text() <= min(limit, maxValue) }
