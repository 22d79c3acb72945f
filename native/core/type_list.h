#pragma once

#include <array>

#include "core/numbers.h"

namespace pyops {

template <class... Types>
struct TypeList {
  static constexpr int kSize = sizeof...(Types);

  template <class... More>
  constexpr TypeList<Types..., More...> operator+(TypeList<More...>) const {
    return {};
  }

  // The array of make(Tag<T>) for each type in turn.
  template <class Make>
  static constexpr auto table(Make make) {
    return std::array{make(Tag<Types>{})...};
  }
};

template <template <class> class Functor, class... Types>
constexpr TypeList<Functor<Types>...> kInstances{};

// The result and the parameters of a function type, or of a functor's operator().
template <class F>
struct SignatureOf : SignatureOf<decltype(&F::operator())> {};

template <class Out, class... In>
struct SignatureOf<Out(In...)> {
  using Result = Out;
  using Inputs = TypeList<In...>;
};

template <class F, class Out, class... In>
struct SignatureOf<Out (F::*)(In...) const> : SignatureOf<Out(In...)> {};

}  // namespace pyops
