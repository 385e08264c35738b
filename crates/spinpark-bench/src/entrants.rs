//! spinpark's entrant for each primitive.

use spinpark_board::field::Field;

pub fn field() -> Field {
    Field::of_peers(|_| Ok(Box::new(())))
}
