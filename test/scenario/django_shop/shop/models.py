import uuid

from django.contrib.auth.models import User
from django.db import models


class Product(models.Model):
    code = models.SlugField(unique=True)
    price = models.DecimalField(max_digits=8, decimal_places=2)
    stock = models.PositiveIntegerField(default=0)
    weight = models.FloatField(null=True)
    picture = models.BinaryField(null=True)
    launched = models.DateField(null=True)


class Order(models.Model):
    customer = models.ForeignKey(User, on_delete=models.CASCADE)
    products = models.ManyToManyField(Product)
    token = models.UUIDField(default=uuid.uuid4, unique=True)
    notes = models.JSONField(default=dict)
    paid = models.BooleanField(default=False)
    placed = models.DateTimeField(auto_now_add=True)
    deliver_by = models.TimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["-placed"], name="newest_orders")]
