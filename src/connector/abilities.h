#pragma once

#include <string_view>
#include <tuple>
#include <type_traits>

#include "base/error.h"

namespace tandem {

// A connection as a set of narrow interfaces. An engine implements those that it can, and a decorator
// borrows the ones that it does not change, so that nothing needs a method that only refuses or forwards.
template <typename... Abilities>
class AbilitySet {
 public:
  AbilitySet() = default;
  AbilitySet(const AbilitySet&) = delete;
  AbilitySet& operator=(const AbilitySet&) = delete;
  virtual ~AbilitySet() = default;

  template <typename Ability>
  bool has() const {
    return std::get<Ability*>(abilities_) != nullptr;
  }

 protected:
  // If the interface was not offered: returns its default implementation, or throws if it is abstract.
  template <typename Ability>
  Ability& get() const {
    if (auto* ability = std::get<Ability*>(abilities_)) return *ability;
    if constexpr (std::is_abstract_v<Ability>) {
      throw missing_ability_error(Ability::purpose);
    } else {
      static Ability defaults;
      return defaults;
    }
  }

  // Offers each of the interfaces that `part` implements. `part` must live as long as this set.
  template <typename Part>
  void offer(Part& part) {
    const auto take = [&]<typename Ability>(Ability*& ability) {
      if constexpr (std::is_base_of_v<Ability, Part>) ability = &part;
    };
    (take(std::get<Abilities*>(abilities_)), ...);
  }

  void borrow_from(const AbilitySet& other) { abilities_ = other.abilities_; }

  template <typename Ability>
  void withdraw() {
    std::get<Ability*>(abilities_) = nullptr;
  }

  virtual Error missing_ability_error(std::string_view purpose) const {
    return usage_error(fmt::format("this kind of database cannot {}", purpose),
                       "remove the setting that asks for it");
  }

 private:
  std::tuple<Abilities*...> abilities_;
};

}  // namespace tandem
