"""What the application does, on whichever database."""

import datetime
from decimal import Decimal

from django.contrib.auth import authenticate
from django.contrib.auth.models import Group, Permission, User
from django.contrib.sessions.backends.db import SessionStore
from django.db import IntegrityError, transaction
from django.db.models import Sum

from .models import Order, Product


def trade():
    number = User.objects.count()
    user = User.objects.create_user(f"zoë{number}", password="secret")
    user.groups.add(Group.objects.get_or_create(name="buyers")[0])
    user.user_permissions.add(Permission.objects.get(codename="add_order"))
    product = Product.objects.create(code=f"hat-{number}", price=Decimal("19.99"), weight=0.1,
                                     picture=b"\0\xff", launched=datetime.date(2024, 3, 1))
    order = Order.objects.create(customer=user, notes={"gift": [number, "🎁"]}, paid=True,
                                 deliver_by=datetime.time(17, 30))
    order.products.add(product)
    Order.objects.create(customer=user).delete()
    session = SessionStore()
    session["order"] = order.id
    session.create()

    assert authenticate(username=user.username, password="secret").has_perm("shop.add_order")
    assert Order.objects.get(token=order.token, notes__gift__0=number, paid=True,
                             deliver_by__hour=17).id == 2 * number + 1
    total = Order.objects.aggregate(total=Sum("products__price"))["total"]
    assert round(total, 2) == Decimal("19.99") * (number + 1)


def break_rules():
    for write in (lambda: User.objects.create(username="zoë0"),
                  lambda: Product.objects.create(code="cap", price=None),
                  lambda: Order.objects.create(customer_id=404)):
        try:
            with transaction.atomic():
                write()
        except IntegrityError:
            continue
        raise AssertionError("a rule was not enforced")

    # Django counts on foreign keys being checked only at the commit.
    with transaction.atomic():
        Order.objects.create(id=1000, customer_id=1000)
        User.objects.create(id=1000, username="late")
    User.objects.get(id=1000).delete()
    assert not Order.objects.filter(id=1000)
